import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import org.facequorum.client.FaceQuorum;
import org.facequorum.v1.Decision;
import org.facequorum.v1.SampleResult;

/** Example PORT NAME STILL PHOTO...: enrols STILL on this machine's server, then tries each PHOTO. */
public final class Example {
  public static void main(String[] arguments) throws IOException {
    int port = Integer.parseInt(arguments[0]);
    ManagedChannel channel = ManagedChannelBuilder.forAddress("127.0.0.1", port).usePlaintext().build();
    FaceQuorum client = new FaceQuorum(channel, System.getenv("FACEQUORUM_TOKEN"), "java");
    String name = arguments[1];
    SampleResult result = client.enroll(name, Files.readAllBytes(Paths.get(arguments[2])));
    System.out.println(result.hasError() ? "refused: " + result.getError().getMessage() : "enrolled: " + name);
    for (int index = 3; index < arguments.length; index++) {
      byte[] photo = Files.readAllBytes(Paths.get(arguments[index]));
      try {
        for (Decision face : client.identify(photo)) {
          System.out.println("identified: " + (face.hasPerson() ? face.getPerson().getName() : face.getReason()));
          // A real app asks the person.
          client.feedback(face.getDecisionId(), face.hasPerson() ? face.getPerson().getName() : null);
        }
        System.out.println("verified: " + client.verify(name, photo).hasPerson());
      } catch (StatusRuntimeException error) {
        System.out.println("refused: " + FaceQuorum.codeOf(error));
      }
    }
    channel.shutdownNow();
  }
}
