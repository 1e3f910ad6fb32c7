package io.respool.command;

import io.respool.resp.Resp;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.regex.Pattern;

/** Reads the timeouts of blocking commands as Redis does. The result is in milliseconds, and 0 means for ever. */
public final class Timeouts {
    private static final Pattern DECIMAL = Pattern.compile("[+-]?(\\d+\\.?\\d*|\\.\\d+)([eE][+-]?\\d{1,3})?");
    private static final Pattern HEX =
            Pattern.compile("[+-]?0[xX]\\p{XDigit}{1,20}(\\.\\p{XDigit}*)?([pP][+-]?\\d{1,2})?");
    private static final Pattern INFINITE = Pattern.compile("(?i)[+-]?inf(inity)?");
    private static final int LONGEST_TEXT = 256;

    private Timeouts() {}

    public static long ofSeconds(String text) {
        BigDecimal seconds;
        Long whole = Resp.integerOrNull(text);
        if (whole != null) {
            seconds = BigDecimal.valueOf(whole);
        } else if (text.length() <= LONGEST_TEXT && DECIMAL.matcher(text).matches()) {
            seconds = new BigDecimal(text);
        } else if (text.length() <= LONGEST_TEXT && HEX.matcher(text).matches()) {
            seconds = BigDecimal.valueOf(Double.parseDouble(text.matches(".*[pP].*") ? text : text + "p0"));
        } else if (INFINITE.matcher(text).matches()) {
            seconds = BigDecimal.valueOf(text.startsWith("-") ? -1 : Long.MAX_VALUE);
        } else {
            throw new CommandException("ERR timeout is not a float or out of range");
        }
        BigDecimal millis = seconds.movePointRight(3).setScale(0, RoundingMode.CEILING);
        return checked(millis.min(BigDecimal.valueOf(Long.MAX_VALUE))
                .max(BigDecimal.ONE.negate())
                .longValue());
    }

    public static long ofMillis(String text) {
        Long millis = Resp.integerOrNull(text);
        if (millis == null) {
            throw new CommandException("ERR timeout is not an integer or out of range");
        }
        return checked(millis);
    }

    private static long checked(long millis) {
        if (millis < 0) {
            throw new CommandException("ERR timeout is negative");
        }
        if (millis > Long.MAX_VALUE - System.currentTimeMillis()) {
            throw new CommandException("ERR timeout is out of range");
        }
        return millis;
    }
}
