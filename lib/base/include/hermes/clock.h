/* Clocks and durations. Deadlines are values of the monotonic clock, so setting the date disturbs none. */
#pragma once

#include <stdint.h>

#include <hermes/status.h>

HERMES_BEGIN_API

#define HERMES_NEVER UINT64_MAX
#define HERMES_LAST_TIME UINT64_C(253402300799) /* the end of the year 9999 */

enum {
    HERMES_TIME_TEXT_SIZE = 32
};

uint64_t hermes_now_us(void);
uint64_t hermes_now_ms(void);

/* Seconds since 1970, for expiry dates and display. */
uint64_t hermes_unix_time(void);

/* "2027-01-31T12:00:00Z". Anything later reads as HERMES_LAST_TIME. */
const char *hermes_time_format(uint64_t unix_time, char text[HERMES_TIME_TEXT_SIZE]);

/* Milliseconds until a deadline, as poll() takes them: 0 once it has passed. */
int hermes_ms_until(uint64_t deadline_ms);

/* Reads "90" (seconds), "250ms", "90s", "5 min", "1.5h", "30 days", "1h30m". */
HERMES_MUST_USE hermes_status hermes_duration_parse(const char *text, uint64_t *ms);

HERMES_END_API
