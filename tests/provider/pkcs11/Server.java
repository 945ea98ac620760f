import java.net.InetAddress;
import javax.net.ssl.SSLServerSocketFactory;

/** Echoes five bytes. It knows nothing of PKCS#11: the key comes from Java's own properties. */
class Server {
    public static void main(String[] arguments) throws Exception {
        var listener = SSLServerSocketFactory.getDefault()
                .createServerSocket(Integer.parseInt(arguments[0]), 0, InetAddress.getLoopbackAddress());
        while (true) {
            try (var visitor = listener.accept()) {
                visitor.getOutputStream().write(visitor.getInputStream().readNBytes(5));
            } catch (Exception failure) {
                System.err.println(failure);
            }
        }
    }
}
