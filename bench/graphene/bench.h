/* Every protocol is measured through the same two calls, which stand for send and recv. In memory each is one copy. */
#pragma once

#include <hermes/graphene.h>

#include "common.h"
#include "measure.h"

struct pipe {
    struct hermes_buffer bytes;
    size_t taken;
};

struct wire {
    int fd; /* or -1, for the pipes */
    struct pipe *in, *out;
    size_t traffic;
    bool blocked, ended;
};

/* Both return how much they moved, and never wait. */
size_t wire_send(struct wire *wire, const void *data, size_t size);
size_t wire_receive(struct wire *wire, void *data, size_t size);

/* One end of a connection. pump does what it can; a client's returns true when it has no more to do. */
struct end {
    void (*open)(struct end *end);
    bool (*pump)(struct end *end);
    void (*close)(struct end *end);
    struct wire wire;
    struct pair *pair;
};

/* A client that sends the payload, and a server that sends it back. */
struct pair {
    struct end client, server;
    void (*ask)(struct pair *pair);
    struct hermes_bytes payload;
    bool keeps_open;
    double answered_us;
};

/* Modes: fresh, resumed or open; for TLS 1.3 also early; for Graphene also unseen, which is fresh with a server that
 * has forgotten the client's static key. The version "none" is plain TCP, and "1.3-padded"
 * keeps the bytes that OpenSSL adds by default for middleboxes. */
struct pair *tls_pair_new(const char *version, const char *mode, struct hermes_bytes payload);
struct pair *graphene_pair_new(const char *policy, const char *mode, struct hermes_bytes payload);

/* Two identities that know each other, and the options to go with them. The server echoes. */
struct acquaintance {
    struct graphene_server_options server;
    struct graphene_client_options client;
};

struct acquaintance acquaint(const char *policy);

double wall_us(void);
double median(double *values, size_t count);
size_t number_of(const char *text);

/* A field of /proc/PID/status that is in kB, such as "VmRSS:", in bytes. */
size_t memory_of(pid_t pid, const char *field);

/* Each prints one JSON object. */
void measure_exchanges(const char *transport, size_t size, size_t runs, size_t warm_ups, char **names, size_t count);
void measure_footprint(size_t size, size_t runs, const char *name);
void measure_burst(const char *policy, size_t count);
void measure_idle(size_t count);
void measure_primitives(size_t size);
