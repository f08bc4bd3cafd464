package org.facequorum.client;

import com.google.protobuf.ByteString;
import io.grpc.Channel;
import io.grpc.ClientInterceptors;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.MetadataUtils;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.facequorum.v1.ChallengeAnswer;
import org.facequorum.v1.Decision;
import org.facequorum.v1.EnrollRequest;
import org.facequorum.v1.FeedbackRequest;
import org.facequorum.v1.GalleryServiceGrpc;
import org.facequorum.v1.Gate;
import org.facequorum.v1.GetGateRequest;
import org.facequorum.v1.LivenessMode;
import org.facequorum.v1.Outcome;
import org.facequorum.v1.Photo;
import org.facequorum.v1.Query;
import org.facequorum.v1.Reason;
import org.facequorum.v1.RecognitionServiceGrpc;
import org.facequorum.v1.ReportRequest;
import org.facequorum.v1.Sample;
import org.facequorum.v1.SampleResult;
import org.facequorum.v1.StartChallengeRequest;
import org.facequorum.v1.StartChallengeResponse;
import org.facequorum.v1.VoteRequest;
import org.facequorum.v1.VoteResponse;

/**
 * A client that sends whole photos and merges the ballots itself. Threads may share one.
 *
 * <p>Calls block, so on Android make them off the main thread. They fail with a StatusRuntimeException: see {@link
 * #codeOf}.
 */
public final class FaceQuorum {
  private static final long DEADLINE_SECONDS = 30;

  private final Channel channel;
  private final String camera;
  private final LivenessMode liveness;
  private volatile Gate gate = Gate.getDefaultInstance();

  /** For a live camera: a photo of a photo gets no name, and is not enrolled. */
  public FaceQuorum(Channel channel, String token, String camera) {
    this(channel, token, camera, LivenessMode.LIVENESS_MODE_REFUSE);
  }

  /**
   * The app owns the channel, and so chooses its transport and TLS. Feedback adjusts each camera's weights apart. Of
   * this liveness mode and the key's, the stricter counts.
   */
  public FaceQuorum(Channel channel, String token, String camera, LivenessMode liveness) {
    Metadata headers = new Metadata();
    headers.put(key("authorization"), "Bearer " + token);
    this.channel = ClientInterceptors.intercept(channel, MetadataUtils.newAttachHeadersInterceptor(headers));
    this.camera = camera;
    this.liveness = liveness;
  }

  /** The result has an error if the photo was refused, and a reason if a better photo would do. */
  public SampleResult enroll(String name, byte[] photo) {
    return enroll(name, Sample.newBuilder().setPhoto(photo(photo)));
  }

  /** Enrols the frontal photo of a challenge. */
  public SampleResult enroll(String name, byte[] frontal, ChallengeAnswer answer) {
    return enroll(name, Sample.newBuilder().setPhoto(photo(frontal)).setChallenge(answer));
  }

  /** Take a frontal photo, and then one after each of the challenge's turns. Answer once, within a minute. */
  public StartChallengeResponse startChallenge() {
    return recognition().startChallenge(StartChallengeRequest.getDefaultInstance());
  }

  /** The photos are those after each turn, in order, and not mirrored. */
  public static ChallengeAnswer answer(StartChallengeResponse challenge, List<byte[]> photos) {
    ChallengeAnswer.Builder answer = ChallengeAnswer.newBuilder().setChallengeId(challenge.getChallengeId());
    for (byte[] each : photos) {
      answer.addPhotos(photo(each));
    }
    return answer.build();
  }

  /** A decision for each face, the most prominent first. */
  public List<Decision> identify(byte[] photo) {
    return decide(Query.newBuilder().setPhoto(photo(photo)));
  }

  /** Whoever answered a challenge. A wrong answer fails with the code CHALLENGE_FAILED. */
  public Decision identify(byte[] frontal, ChallengeAnswer answer) {
    return decide(Query.newBuilder().setPhoto(photo(frontal)).setChallenge(answer)).get(0);
  }

  /** The decision has a person if the claim is accepted. */
  public Decision verify(String name, byte[] photo) {
    return decide(claim(name, photo)).get(0);
  }

  /** As {@link #verify(String, byte[])}, for whoever answered a challenge. */
  public Decision verify(String name, byte[] frontal, ChallengeAnswer answer) {
    return decide(claim(name, frontal).setChallenge(answer)).get(0);
  }

  /** Says who a face really was: an enrolled name, or null for a stranger. */
  public void feedback(String decisionId, String name) {
    FeedbackRequest.Builder request = FeedbackRequest.newBuilder().setDecisionId(decisionId);
    recognition().feedback((name == null ? request.setStranger(true) : request.setName(name)).build());
  }

  /** One of the codes in docs/reference/api.md, such as NO_FACE. Where the server gave none, gRPC's own, such as UNAVAILABLE. */
  public static String codeOf(StatusRuntimeException error) {
    String code = error.getTrailers() == null ? null : error.getTrailers().get(key("facequorum-code"));
    return code == null ? error.getStatus().getCode().name() : code;
  }

  private SampleResult enroll(String name, Sample.Builder sample) {
    return GalleryServiceGrpc.newBlockingStub(channel)
        .withDeadlineAfter(DEADLINE_SECONDS, TimeUnit.SECONDS)
        .enroll(EnrollRequest.newBuilder().setName(name).addSamples(sample).setLivenessMode(liveness).build())
        .getResults(0);
  }

  private static Query.Builder claim(String name, byte[] photo) {
    if (name.isEmpty()) { // the server would identify instead, and accept anyone enrolled
      throw Status.INVALID_ARGUMENT.withDescription("Give the name to verify.").asRuntimeException();
    }
    return Query.newBuilder().setPhoto(photo(photo)).setClaimedName(name);
  }

  private List<Decision> decide(Query.Builder query) {
    query.setCamera(camera).setLivenessMode(liveness);
    VoteResponse votes = recognition().vote(VoteRequest.newBuilder().setQuery(query).build());
    List<Decision> decisions = Merge.decide(votes, gate(votes.getTerms().getGateVersion()));
    ReportRequest.Builder report = ReportRequest.newBuilder();
    for (Decision decision : decisions) {
      String accepted = decision.getPerson().getPersonId();
      report.addOutcomes(Outcome.newBuilder().setDecisionId(decision.getDecisionId()).setPersonId(accepted));
    }
    List<String> names = recognition().report(report.build()).getNamesList();
    for (int index = 0; index < decisions.size(); index++) {
      Decision decision = decisions.get(index);
      String name = names.get(index);
      if (!name.isEmpty()) {
        decisions.set(index, decision.toBuilder().setPerson(decision.getPerson().toBuilder().setName(name)).build());
      } else if (decision.hasPerson()) { // forgotten since the vote
        decisions.set(index, Merge.withhold(decision, Reason.REASON_UNKNOWN));
      }
    }
    return decisions;
  }

  private Gate gate(String version) {
    Gate known = gate;
    if (!known.getVersion().equals(version)) {
      gate = known = recognition().getGate(GetGateRequest.getDefaultInstance()).getGate();
    }
    if (!known.getVersion().equals(version)) {
      throw Status.UNAVAILABLE.withDescription("The server changed its gate: try again.").asRuntimeException();
    }
    return known;
  }

  private RecognitionServiceGrpc.RecognitionServiceBlockingStub recognition() {
    return RecognitionServiceGrpc.newBlockingStub(channel).withDeadlineAfter(DEADLINE_SECONDS, TimeUnit.SECONDS);
  }

  private static Photo photo(byte[] file) {
    return Photo.newBuilder().setData(ByteString.copyFrom(file)).build();
  }

  private static Metadata.Key<String> key(String name) {
    return Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER);
  }
}
