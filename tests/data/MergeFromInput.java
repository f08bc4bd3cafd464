import java.io.IOException;
import org.facequorum.client.Merge;
import org.facequorum.v1.DecideResponse;
import org.facequorum.v1.Gate;
import org.facequorum.v1.VoteResponse;

/** Reads a Gate and then VoteResponses, and writes a DecideResponse for each. Each message follows its length. */
public final class MergeFromInput {
  public static void main(String[] arguments) throws IOException {
    Gate gate = Gate.parseDelimitedFrom(System.in);
    for (VoteResponse votes; (votes = VoteResponse.parseDelimitedFrom(System.in)) != null; ) {
      DecideResponse.newBuilder().addAllDecisions(Merge.decide(votes, gate)).build().writeDelimitedTo(System.out);
    }
    System.out.flush();
  }
}
