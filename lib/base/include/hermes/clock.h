/* Clocks and durations. Deadlines are values of the monotonic clock, so setting the date disturbs none. */
#pragma once

#include <stdint.h>

#include <hermes/status.h>

#define HERMES_NEVER UINT64_MAX

uint64_t hermes_now_us(void);
uint64_t hermes_now_ms(void);

/* Seconds since 1970, for expiry dates and display. */
uint64_t hermes_unix_time(void);

/* Milliseconds until a deadline, as poll() takes them: 0 once it has passed. */
int hermes_ms_until(uint64_t deadline_ms);

/* Reads "90" (seconds), "250ms", "90s", "5 min", "1.5h", "30 days", "1h30m". */
HERMES_MUST_USE hermes_status hermes_duration_parse(const char *text, uint64_t *ms);
