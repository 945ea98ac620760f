/* What nginx sees: a core module, so that it serves http, stream and mail alike and needs none of them loaded. */
#include "gate.h"
#include "jobs.h"
#include "loader.h"

/* nginx has symbols of the same names, which must not take the place of these. */
#define EXPORTED __attribute__((visibility("protected")))

enum {
    DEADLINE_MAX_MS = 600 * 1000 /* the provider's own limit */
};

static ngx_module_t ngx_hermes_module;

/* Every module that makes a TLS context leaves it in the configuration's pool to be cleaned up. */
static const ngx_pool_cleanup_t *next_context(const ngx_pool_cleanup_t *cleanup)
{
    while (cleanup && cleanup->handler != ngx_ssl_cleanup_ctx)
        cleanup = cleanup->next;
    return cleanup;
}

static char *offer(const ngx_conf_t *parser, const struct provider_settings *settings)
{
    if (next_context(parser->cycle->pool->cleanup))
        return (char *)"must come before the http, stream and mail blocks";
    loader_offer(settings);
    return NGX_CONF_OK;
}

static char *set_deadline(ngx_conf_t *parser, ngx_command_t *directive, void *data)
{
    const struct provider_settings *settings = data;
    char *problem = ngx_conf_set_msec_slot(parser, directive, data);

    if (problem != NGX_CONF_OK)
        return problem;
    if (settings->deadline_ms == 0 || settings->deadline_ms > DEADLINE_MAX_MS)
        return (char *)"takes from 1ms to 10m";
    return offer(parser, settings);
}

static char *set_log(ngx_conf_t *parser, UNUSED ngx_command_t *directive, void *data)
{
    static const char *const targets[] = {"stderr", "syslog", "none", NULL};
    struct provider_settings *settings = data;
    const ngx_str_t *words = parser->args->elts;

    if (settings->log)
        return (char *)"is duplicate";
    for (const char *const *target = targets; *target; target++)
        if (ngx_strcmp(words[1].data, *target) == 0)
            settings->log = *target;
    return settings->log ? offer(parser, settings) : (char *)"takes stderr, syslog or none";
}

/* nginx calls this at load_module, and so before it reads any key. */
static void *on_load(ngx_cycle_t *cycle)
{
    struct provider_settings *settings = ngx_palloc(cycle->pool, sizeof *settings);

    if (!settings || loader_load(cycle->log) != NGX_OK)
        return NULL;
    *settings = (struct provider_settings){.deadline_ms = NGX_CONF_UNSET_MSEC};
    loader_offer(settings);
    return settings;
}

static char *on_configuration_read(ngx_cycle_t *cycle, UNUSED void *settings)
{
    loader_check_settings(cycle->log);
    for (const ngx_pool_cleanup_t *at = next_context(cycle->pool->cleanup); at; at = next_context(at->next))
        if (gate_install(at->data) != NGX_OK)
            return NGX_CONF_ERROR;
    return NGX_CONF_OK;
}

/* A reload that failed may have offered other settings since. */
static ngx_int_t on_worker_start(ngx_cycle_t *cycle)
{
    loader_offer((const struct provider_settings *)ngx_get_conf(cycle->conf_ctx, ngx_hermes_module));
    return jobs_start(cycle);
}

static ngx_command_t directives[] = {
    {ngx_string("hermes_deadline"), NGX_MAIN_CONF | NGX_DIRECT_CONF | NGX_CONF_TAKE1, set_deadline, 0,
     offsetof(struct provider_settings, deadline_ms), NULL},
    {ngx_string("hermes_log"), NGX_MAIN_CONF | NGX_DIRECT_CONF | NGX_CONF_TAKE1, set_log, 0, 0, NULL},
    ngx_null_command,
};

static ngx_core_module_t context = {ngx_string("hermes"), on_load, on_configuration_read};

static ngx_module_t ngx_hermes_module = {
    NGX_MODULE_V1, .ctx = &context, .commands = directives, .type = NGX_CORE_MODULE, .init_process = on_worker_start,
};

EXPORTED ngx_module_t *ngx_modules[] = {&ngx_hermes_module, NULL};
EXPORTED char *ngx_module_names[] = {(char *)"ngx_hermes_module", NULL};
