/* nginx's headers, in the order that they need. */
#pragma once

#include <ngx_config.h>

#include <ngx_core.h>
#include <ngx_event.h>

#include <stdbool.h>

#define UNUSED __attribute__((unused))
