/* Postfix's present configuration, as postconf(1) reports it, and the commands that would change it. */
#pragma once

#include <hermes/buffer.h>

/* Each holds lines of "name = value", every one with a terminator. */
struct postconf {
    struct hermes_buffer written;   /* main.cf and the defaults */
    struct hermes_buffer expanded;  /* the same, with each $name replaced */
    struct hermes_buffer overrides; /* the -o options in master.cf, named "service/type/parameter" */
};

/* Start from {0}. MAIL_CONFIG chooses the instance. */
HERMES_MUST_USE hermes_status postconf_read(struct postconf *out);
void postconf_free(struct postconf *settings);

/* Empty if the list has no such name. */
const char *postconf_value(const struct hermes_buffer *list, const char *name);

struct postconf_override {
    const char *line;
    int service_length; /* of "service/type", with which the line starts */
    const char *value;
};

/* Steps to the next service that overrides the parameter. Start from {0}. */
bool postconf_next_override(struct postconf_override *at, const struct postconf *settings, const char *parameter);

/* Append a line of shell. An override's `value` is what it shall become. */
void postconf_write_setting(struct hermes_buffer *script, const char *parameter, const char *value);
void postconf_write_override(struct hermes_buffer *script, const struct postconf_override *service,
                             const char *parameter, const char *value);
