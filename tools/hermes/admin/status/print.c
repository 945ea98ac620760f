#include <stdio.h>
#include <string.h>

#include "admin/status/report.h"

enum {
    LINE_WIDTH = 100,
    NAMES_SHOWN = 100
};

static const char *text_of(const json_t *object, const char *field)
{
    return json_string_value(json_object_get(object, field));
}

static long long number_of(const json_t *object, const char *field)
{
    return json_integer_value(json_object_get(object, field));
}

static size_t count_of(const json_t *object, const char *field)
{
    return json_array_size(json_object_get(object, field));
}

static void print_each(const json_t *object, const char *field, void (*print)(const json_t *))
{
    for (size_t i = 0; i < count_of(object, field); i++)
        print(json_array_get(json_object_get(object, field), i));
}

static void print_list(const json_t *object, const char *field, const char *separator)
{
    for (size_t i = 0; i < count_of(object, field); i++)
        printf("%s%s", i ? separator : "", json_string_value(json_array_get(json_object_get(object, field), i)));
    if (count_of(object, field) == 0)
        printf("none");
}

static void print_names(const char *label, const json_t *key, const char *field)
{
    printf("  %-11s", label);
    print_list(key, field, ", ");
    putchar('\n');
}

static void print_duration(double seconds)
{
    static const struct {
        double seconds;
        const char *name;
    } units[] = {{86400, "d"}, {3600, "h"}, {60, "min"}};

    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (seconds >= 2 * units[i].seconds) {
            printf("%.3g %s", seconds / units[i].seconds, units[i].name);
            return;
        }
    }
    printf("%g s", seconds);
}

static void print_node(const json_t *node)
{
    bool reachable = json_is_true(json_object_get(node, "reachable"));
    const char *error = text_of(node, "error");

    printf("Node %s at %s: %s", text_of(node, "name"), text_of(node, "addresses"), reachable ? "up" : "DOWN");
    if (error)
        printf(" (%s)", error);
    if (json_is_true(json_object_get(node, "outdated")))
        printf(", OUTDATED");
    if (json_is_true(json_object_get(node, "seat_lost")))
        printf(", SEAT LOST");
    putchar('\n');
}

static void print_grant(const json_t *grant)
{
    printf("  %-11s%s: ", "client", text_of(grant, "client"));
    print_list(grant, "allow", ",");
    if (count_of(grant, "from")) {
        printf(" from ");
        print_list(grant, "from", ",");
    }
    if (text_of(grant, "expires"))
        printf(" until %s", text_of(grant, "expires"));
    if (number_of(grant, "rate"))
        printf(" at most %lld a second on each node", number_of(grant, "rate"));
    if (text_of(grant, "granted_by"))
        printf("; granted by %s", text_of(grant, "granted_by"));
    if (text_of(grant, "terms_by") &&
        !json_equal(json_object_get(grant, "terms_by"), json_object_get(grant, "granted_by")))
        printf("%s terms by %s", text_of(grant, "granted_by") ? "," : ";", text_of(grant, "terms_by"));
    putchar('\n');
}

static void print_accused(const json_t *key, const char *charge)
{
    for (size_t i = 0; i < count_of(key, charge); i++) {
        const json_t *entry = json_array_get(json_object_get(key, charge), i);
        printf("  %-11s%s, according to ", charge, text_of(entry, "node"));
        print_list(entry, "accusers", ", ");
        putchar('\n');
    }
}

static const char *type_prefix(const json_t *key)
{
    return strcmp(text_of(key, "type"), key_type_name(KEY_RSA)) == 0 ? "RSA" : "P";
}

static void print_key(const json_t *key)
{
    long long spare = number_of(key, "spare");

    printf("\nKey %s: %s-%lld, %s, %lld of %zu\n", text_of(key, "name"), type_prefix(key), number_of(key, "bits"),
           text_of(key, "mode"), number_of(key, "threshold"), count_of(key, "members"));
    if (json_is_integer(json_object_get(key, "epoch"))) {
        printf("  %-11s%lld, made ", "epoch", number_of(key, "epoch"));
        print_duration((double)number_of(key, "epoch_age_seconds"));
        puts(" ago");
    }
    print_names("members", key, "members");
    print_names("holders", key, "holders");
    if (spare < 0)
        printf("  %-11sCANNOT SIGN: %lld short\n", "spare", -spare);
    else
        printf("  %-11s%lld can still be lost\n", "spare", spare);
    print_names("unerased", key, "unerased");
    print_accused(key, "faulty");
    print_accused(key, "suspected");
    printf("  %-11severy ", "refresh");
    print_duration(json_real_value(json_object_get(key, "refresh_seconds")));
    if (text_of(key, "paused"))
        printf(", PAUSED: %s", text_of(key, "paused"));
    putchar('\n');
    print_each(key, "grants", print_grant);
}

static void print_admin(const json_t *admin)
{
    printf(" %s (%s)", text_of(admin, "name"), text_of(admin, "role"));
}

static void print_problem(const json_t *problem)
{
    printf("%s: %s\n", text_of(problem, "severity"), text_of(problem, "message"));
}

static void print_nodes(const json_t *report)
{
    print_each(report, "nodes", print_node);
    if (count_of(report, "nodes") == 0)
        puts("There are no nodes yet; record them with 'hermes node add'.");
}

static void print_admins(const json_t *report)
{
    printf("Admins:");
    print_each(report, "admins", print_admin);
    putchar('\n');
}

void report_print_detail(const json_t *report)
{
    print_nodes(report);
    print_each(report, "keys", print_key);
    putchar('\n');
    print_admins(report);
    if (count_of(report, "problems"))
        putchar('\n');
    print_each(report, "problems", print_problem);
}

static void print_folded(const char *severity, const struct like_lines *lines)
{
    for (size_t i = 0; i < lines->count; i++) {
        printf("%s: %s\n", severity, lines->all[i].text);
        if (lines->all[i].more)
            printf("  %s\n", like_line_sequel(&lines->all[i]).text);
    }
}

static void print_findings(const struct findings *findings)
{
    print_folded("critical", &findings->critical);
    print_folded("warning", &findings->warnings);
}

/* Ends the heading before it, and fills indented lines. */
static void print_wrapped(const json_t *names)
{
    const size_t count = json_array_size(names);
    size_t column = LINE_WIDTH;

    for (size_t i = 0; i < count && i < NAMES_SHOWN; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (column + strlen(name) + strlen(" ,") > LINE_WIDTH)
            column = (size_t)printf("\n ");
        column += (size_t)printf(" %s%s", name, i + 1 < count ? "," : "");
    }
    if (count > NAMES_SHOWN)
        printf(" and %zu more", count - NAMES_SHOWN);
    putchar('\n');
}

/* `groups` is an object of arrays. */
static hermes_status file_under(json_t *groups, const char *heading, json_t *name)
{
    if (!json_object_get(groups, heading))
        json_object_set_new(groups, heading, json_array());
    REQUIRE(json_array_append(json_object_get(groups, heading), name) == 0, HERMES_ERR_MEMORY, "out of memory");
    return HERMES_OK;
}

static hermes_status file_key(json_t *shapes, json_t *clients, const json_t *key)
{
    AUTO_BUFFER struct hermes_buffer shape = {0};
    json_t *name = json_object_get(key, "name");
    const json_t *item;
    size_t i;

    hermes_write_format(&shape, "%s-%lld, %s, %lld of", type_prefix(key), number_of(key, "bits"), text_of(key, "mode"),
                        number_of(key, "threshold"));
    json_array_foreach (json_object_get(key, "members"), i, item)
        hermes_write_format(&shape, "%s %s", i ? "," : "", json_string_value(item));
    TRY(hermes_buffer_status(&shape));
    json_array_foreach (json_object_get(key, "clients"), i, item)
        TRY(file_under(clients, json_string_value(item), name));
    return file_under(shapes, (const char *)shape.data, name);
}

static void print_clients(json_t *clients)
{
    AUTO(json_decref) json_t *names = json_array();
    const char *client;
    const json_t *keys;

    json_object_foreach (clients, client, keys)
        json_array_append_new(names, json_sprintf("%s (%zu key%s)", client, json_array_size(keys),
                                                  json_array_size(keys) == 1 ? "" : "s"));
    printf("Clients:%s", json_array_size(names) ? "" : " none");
    print_wrapped(names);
}

hermes_status report_print_summary(const json_t *report, const struct findings *findings)
{
    AUTO(json_decref) json_t *shapes = json_object();
    AUTO(json_decref) json_t *clients = json_object();
    const char *shape;
    const json_t *names;

    for (size_t i = 0; i < count_of(report, "keys"); i++)
        TRY(file_key(shapes, clients, json_array_get(json_object_get(report, "keys"), i)));

    if (findings->worst == SEVERITY_OK)
        puts("Nothing needs attention.");
    print_findings(findings);
    putchar('\n');
    print_nodes(report);
    putchar('\n');
    json_object_foreach (shapes, shape, names) {
        printf("%zu key%s: %s", json_array_size(names), json_array_size(names) == 1 ? "" : "s", shape);
        print_wrapped(names);
    }
    print_clients(clients);
    print_admins(report);
    if (count_of(report, "keys"))
        puts("\nFor shares and grants, run 'hermes status KEY' or 'hermes status --all'.");
    return HERMES_OK;
}

void report_print_check(const json_t *report, const struct findings *findings)
{
    const json_t *first = json_array_get(json_object_get(report, "problems"), 0);
    size_t problems = count_of(report, "problems");
    size_t up = 0;

    for (size_t i = 0; i < count_of(report, "nodes"); i++)
        up += json_is_true(json_object_get(json_array_get(json_object_get(report, "nodes"), i), "reachable"));

    if (!first)
        printf("HERMES OK - every key is held by all of its nodes");
    else
        printf("HERMES %s - %s", findings->worst == SEVERITY_CRITICAL ? "CRITICAL" : "WARNING",
               text_of(first, "message"));
    if (problems > 1)
        printf(" (and %zu more)", problems - 1);
    printf(" | nodes_up=%zu;;;0;%zu keys=%zu problems=%zu\n", up, count_of(report, "nodes"), count_of(report, "keys"),
           problems);
    if (problems > 1)
        print_findings(findings);
}
