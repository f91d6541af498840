package dev.ringbridge.messaging;

import dev.ringbridge.internal.Bridge;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.UnknownHostException;
import java.util.Locale;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Where a URI points.
 *
 * @param transport a {@code Bridge.TRANSPORT_*}
 * @param host a name or a numeric address
 */
record Location(int transport, String host, int port) {
  private static final int MAX_URI_BYTES = 4096;
  private static final int MAX_PORT = 65_535;

  /** {@link URI#getHost} would refuse the names with underscores that containers often have. */
  private static final Pattern AUTHORITY = Pattern.compile("(\\[[^\\]]+]|[^:@\\[\\]]+):(\\d{1,5})");

  private static final String OCTET = "(25[0-5]|2[0-4]\\d|1?\\d?\\d)";
  private static final Pattern NUMERIC = Pattern.compile("\\[.*|(" + OCTET + "\\.){3}" + OCTET);

  static Location of(URI uri) {
    int length = uri.toASCIIString().length();
    if (length > MAX_URI_BYTES) {
      throw new IllegalArgumentException(
          "the URI has %d bytes, and the most is %d".formatted(length, MAX_URI_BYTES));
    }
    int transport =
        switch (Objects.toString(uri.getScheme(), "").toLowerCase(Locale.ROOT)) {
          case "tcp" -> Bridge.TRANSPORT_TCP;
          case "rdma" -> Bridge.TRANSPORT_RDMA;
          default ->
              throw new IllegalArgumentException(uri + " does not begin with tcp:// or rdma://");
        };
    Matcher authority = AUTHORITY.matcher(Objects.toString(uri.getRawAuthority(), ""));
    if (!authority.matches() || Integer.parseInt(authority.group(2)) > MAX_PORT) {
      throw new IllegalArgumentException(
          uri
              + " needs a host and a port up to 65535, as in tcp://example.org:7000 or"
              + " tcp://[::1]:7000");
    }
    return new Location(transport, authority.group(1), Integer.parseInt(authority.group(2)));
  }

  /** Whether {@link #lookUp} is quick. */
  boolean isNumeric() {
    return NUMERIC.matcher(host).matches();
  }

  /** The host's addresses as native code reads them, by the JVM's own resolver and preferences. */
  String lookUp() throws UnknownHostException {
    return Stream.of(InetAddress.getAllByName(host))
        .map(address -> format(address) + ":" + port)
        .collect(Collectors.joining(" "));
  }

  /** Reads an address that native code wrote. */
  static InetSocketAddress parse(String address) {
    int colon = address.lastIndexOf(':');
    return new InetSocketAddress(
        address.substring(0, colon), Integer.parseInt(address.substring(colon + 1)));
  }

  private static String format(InetAddress address) {
    String text = address.getHostAddress();
    return address instanceof Inet6Address six
        ? "[" + text.replaceFirst("%.*", "") + "%" + six.getScopeId() + "]"
        : text;
  }
}
