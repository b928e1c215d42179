package fairweather.nimbus;

import java.util.Locale;

/** Why a round falls back. Operators and tenants read the message, so it never holds the token. */
final class RoundFailure extends Exception {
    private static final long serialVersionUID = 1;

    RoundFailure(String format, Object... values) {
        super(String.format(Locale.ROOT, format, values));
    }
}
