"""Which names may be stored."""

import pytest

from facequorum.server.errors import ServiceError
from facequorum.server.recognition.validation import clean_name, new_name

UNSEEN = "\u200b\u200c\u200d\u2060\ufeff\u00ad\u034f\u180e\u115f\u3164\uffa0\u2800\ufe0f\U000e0041"
BIDI_CONTROLS = "\u200e\u200f\u061c\u202a\u202e\u2066\u2069"


@pytest.mark.parametrize("character", UNSEEN + BIDI_CONTROLS, ids=ascii)
def test_an_invisible_character_is_refused_in_a_new_name_but_can_be_looked_up(character):
    for name in (character, f"Ana{character}", f"{character}Ana", f"A{character}na", f"علی {character}"):
        with pytest.raises(ServiceError, match=f"U\\+{ord(character):04X}"):
            new_name(name)
        assert clean_name(name) == name


@pytest.mark.parametrize("name", ["", " ", "\u00a0\u3000", "\u0301", "\u093c\u200d", "علی\u202e"], ids=ascii)
def test_other_names_that_show_nothing_or_mislead(name):
    with pytest.raises(ServiceError):
        new_name(name)


@pytest.mark.parametrize(
    "name",
    [
        "Zoë O'Neil-Smith 2",
        "علی\u200cمحمد",
        "ශ්\u200dරී",
        "മോഹന്\u200d",
        "葛\U000e0100城\u3000太郎",
        "👩\u200d❤\ufe0f\u200d👨",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    ],
    ids=ascii,
)
def test_scripts_that_need_unseen_characters_keep_them(name):
    assert new_name(name) == name
