import io.cloudevents.CloudEvent;
import io.cloudevents.kafka.CloudEventDeserializer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.jose4j.jwe.JsonWebEncryption;
import org.jose4j.jwk.JsonWebKeySet;

/**
 * A consumer that knows nothing of walpost. It reads a record with the CloudEvents SDK, decrypts
 * every JWE in its data with jose4j, and prints one line.
 *
 * <p>Arguments: the key file, then each record as lines: its value, and name=value for each header.
 */
class ReadEvent {
  static final Pattern TOKEN = Pattern.compile("\"?(eyJ[\\w-]+\\.\\.[\\w.-]+)\"?");

  public static void main(String[] args) throws Exception {
    var keys = new JsonWebKeySet(Files.readString(Path.of(args[0])));
    for (String record : Arrays.copyOfRange(args, 1, args.length)) {
      String[] lines = record.split("\n");
      var headers = new RecordHeaders();
      for (String line : Arrays.copyOfRange(lines, 1, lines.length)) {
        String[] header = line.split("=", 2);
        headers.add(header[0], header[1].getBytes(StandardCharsets.UTF_8));
      }
      byte[] value = lines[0].getBytes(StandardCharsets.UTF_8);
      print(new CloudEventDeserializer().deserialize("topic", headers, value), keys);
    }
  }

  static void print(CloudEvent event, JsonWebKeySet keys) throws Exception {
    var data = new StringBuilder();
    Matcher token = TOKEN.matcher(new String(event.getData().toBytes(), StandardCharsets.UTF_8));
    while (token.find()) {
      var jwe = new JsonWebEncryption();
      jwe.setCompactSerialization(token.group(1));
      String id = jwe.getKeyIdHeaderValue();
      jwe.setKey(keys.findJsonWebKey(id, null, null, null).getKey());
      token.appendReplacement(
          data, Matcher.quoteReplacement(id + "(" + jwe.getPlaintextString() + ")"));
    }
    System.out.printf("%s %s %s %s %s %s %s %s %s%n", event.getSpecVersion(), event.getId(),
        event.getSource(), event.getType(), event.getSubject(), event.getTime(),
        event.getExtension("schemaversion"), event.getDataContentType(), token.appendTail(data));
  }
}
