#include "unit.h"

#include <fcntl.h>
#include <stdio.h>

#include <hermes/clock.h>

#include "report/sink.h"

enum {
    LINE_SIZE = 100,
    FEW = 1000,
    MORE_THAN_FIT = 20000,
    PATIENCE_MS = 60 * 1000
};

static uint64_t lead_ms;

uint64_t __real_hermes_now_ms(void);
uint64_t __wrap_hermes_now_ms(void);

uint64_t __wrap_hermes_now_ms(void)
{
    uint64_t now = __real_hermes_now_ms() + lead_ms;

    lead_ms = 0;
    return now;
}

/* sink_free gives the thread one second, which a busy machine may not. This moves its deadline. */
static void free_patiently(struct sink *sink)
{
    lead_ms = PATIENCE_MS;
    sink_free(sink);
}

static void write_lines(struct sink *sink, int count)
{
    char line[LINE_SIZE + 1];

    for (int i = 0; i < count; i++) {
        snprintf(line, sizeof line, "%0*d\n", LINE_SIZE - 1, i);
        sink_write(sink, HERMES_BYTES(line, LINE_SIZE));
    }
}

TEST(every_line_arrives_in_order)
{
    atomic_uint_least64_t dropped = 0;
    FILE *file = tmpfile();
    struct sink *sink;
    char line[LINE_SIZE + 1];

    assert_ok(sink_new(&sink, "test", fileno(file), &dropped));
    write_lines(sink, FEW);
    free_patiently(sink);
    assert_int_equal(fseek(file, 0, SEEK_SET), 0);
    for (int i = 0; i < FEW; i++) {
        assert_non_null(fgets(line, sizeof line, file));
        assert_int_equal(strtol(line, NULL, 10), i);
    }
    assert_int_equal(dropped, 0);
    fclose(file);
}

TEST(a_blocked_pipe_stalls_neither_the_writer_nor_the_end)
{
    atomic_uint_least64_t dropped = 0;
    struct sink *sink;
    int ends[2];

    assert_int_equal(pipe(ends), 0);
    assert_ok(sink_new(&sink, "test", ends[1], &dropped));
    write_lines(sink, MORE_THAN_FIT);
    assert_in_range(dropped, 1, MORE_THAN_FIT - FEW);
    sink_free(sink);
    close(ends[0]);
    close(ends[1]);
}

TEST(lines_lost_to_a_full_disk_are_counted)
{
    atomic_uint_least64_t dropped = 0;
    AUTO_CLOSE int full = open("/dev/full", O_WRONLY);
    struct sink *sink;

    assert_ok(sink_new(&sink, "test", full, &dropped));
    write_lines(sink, FEW);
    free_patiently(sink);
    assert_int_equal(dropped, FEW);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_line_arrives_in_order),
        cmocka_unit_test(a_blocked_pipe_stalls_neither_the_writer_nor_the_end),
        cmocka_unit_test(lines_lost_to_a_full_disk_are_counted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
