package fairweather.nimbus;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.DataInputStream;
import java.io.IOException;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class VersionsTest {
    private static final int JAVA_8_CLASS_FILE = 52;

    @ParameterizedTest
    @CsvSource({
        "2.6.0,17,true", "2.8.8,21,true", "2.10.0,17,true", "3.0.0-SNAPSHOT,21,true", "Unknown,17,true",
        "2.5.0,17,false", "1.2.4,17,false", "2.7.1,11,false", "2.6.4,1.8,false",
    })
    void onlyWhatIsKnownToBeTooOldIsTurnedAway(String storm, String java, boolean supported) {
        assertEquals(supported, Versions.whyUnsupported(storm, java) == null);
    }

    @ParameterizedTest
    @ValueSource(classes = {FairweatherScheduler.class, Versions.class})
    void whatNimbusLoadsFirstRunsOnJava8(Class<?> loaded) throws IOException {
        try (DataInputStream file = new DataInputStream(loaded.getResourceAsStream(loaded.getSimpleName() + ".class"))) {
            file.skipNBytes(6);
            assertEquals(JAVA_8_CLASS_FILE, file.readUnsignedShort());
        }
    }
}
