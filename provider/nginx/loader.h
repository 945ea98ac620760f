/* Adds the provider to the OpenSSL of this process, and changes nothing else about that. */
#pragma once

#include "nginx_api.h"

struct provider_settings {
    ngx_msec_t deadline_ms; /* NGX_CONF_UNSET_MSEC leaves it to each key file */
    const char *log;        /* a static string; NULL for the default */
};

/* Does nothing if the provider is there already. It stays until the process ends. Logs the cause of a failure. */
ngx_int_t loader_load(ngx_log_t *log);

/* The provider takes the latest settings when it meets its first split key, and keeps them. */
void loader_offer(const struct provider_settings *settings);

/* Warns if the provider will not follow the latest settings. */
void loader_check_settings(ngx_log_t *log);

bool loader_is_split_key(const EVP_PKEY *key);
