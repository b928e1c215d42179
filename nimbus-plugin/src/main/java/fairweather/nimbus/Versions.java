package fairweather.nimbus;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.storm.utils.VersionInfo;

/** Which versions of Storm and Java are too old. It is compiled for Java 8. */
final class Versions {
    private static final Pattern MAJOR_AND_MINOR = Pattern.compile("(\\d+)(?:\\.(\\d+))?");

    private Versions() {}

    static String whyUnsupported() {
        return whyUnsupported(VersionInfo.getVersion(), System.getProperty("java.specification.version"));
    }

    /** Null if both are new enough. */
    static String whyUnsupported(String storm, String java) {
        if (!isOlder(storm, 2, 6) && !isOlder(java, 17, 0)) {
            return null;
        }
        return "the plug-in needs Storm 2.6 to 2.8 on Java 17, and this is Storm " + storm + " on Java " + java;
    }

    /** A private build of Storm may state no version, and gets the benefit of the doubt. */
    private static boolean isOlder(String version, int major, int minor) {
        Matcher parts = MAJOR_AND_MINOR.matcher(version);
        if (!parts.lookingAt()) {
            return false;
        }
        int itsMajor = Integer.parseInt(parts.group(1));
        int itsMinor = parts.group(2) == null ? 0 : Integer.parseInt(parts.group(2));
        return itsMajor < major || (itsMajor == major && itsMinor < minor);
    }
}
