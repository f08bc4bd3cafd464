"""KeyService: devices' keys."""

from asyncio import shield

from facequorum.common.errors import Code
from facequorum.v1 import keys_pb2 as pb
from facequorum.v1.liveness_pb2 import LivenessMode

from ...errors import ServiceError
from ...recognition.validation import check_id, clean_name, new_name
from ...store import Key
from ..access import Access, Caller
from ..parsing import check_mode


class KeyService:
    """A change cannot be cancelled, or a caller who hung up could leave the keys in memory unlike the store's."""

    descriptor = pb.DESCRIPTOR.services_by_name["KeyService"]

    def __init__(self, access: Access) -> None:
        self._access = access

    async def CreateKey(self, request: pb.CreateKeyRequest, caller: Caller) -> pb.CreateKeyResponse:
        if request.role not in (pb.ROLE_DEVICE, pb.ROLE_ENROLLER, pb.ROLE_ADMIN):
            raise ServiceError(Code.INVALID_REQUEST, "A key needs a role.")
        name, mode = new_name(request.name), check_mode(request.liveness_mode)
        key, token = await shield(self._access.create(name, request.role, mode, check_id(request.request_id), caller))
        return pb.CreateKeyResponse(key=_message(key), token=token)

    async def ListKeys(self, request: pb.ListKeysRequest, caller: Caller) -> pb.ListKeysResponse:
        return pb.ListKeysResponse(keys=map(_message, self._access.keys()))

    async def UpdateKey(self, request: pb.UpdateKeyRequest, caller: Caller) -> pb.UpdateKeyResponse:
        name = clean_name(request.name)
        await shield(self._access.set_liveness_mode(name, check_mode(request.liveness_mode), caller))
        keys = map(_message, self._access.keys())
        return pb.UpdateKeyResponse(key=next((key for key in keys if key.name == name), None))

    async def RevokeKey(self, request: pb.RevokeKeyRequest, caller: Caller) -> pb.RevokeKeyResponse:
        await shield(self._access.revoke(clean_name(request.name), caller))
        return pb.RevokeKeyResponse()


def _message(key: Key) -> pb.Key:
    role, mode = pb.Role.Name(key.role), LivenessMode.Name(key.liveness_mode)
    return pb.Key(name=key.name, role=role, created=key.created, key_id=key.id, liveness_mode=mode)
