/* Graphene: mutually authenticated requests and responses between services. docs/graphene.md is the manual.
 *
 * Throughout: a field of an options structure that is left zero takes its default; options and byte views are copied
 * unless a comment says otherwise; outputs are untouched after a failure; destructors accept NULL. Deadlines are values
 * of hermes_now_ms(). The lifetimes of sessions and statuses also count the time that the machine spends suspended.
 * Records and identities may be shared by threads; everything else serves one thread at a time.
 *
 * libevent is linked only into programs that call something in graphene_event.h or graphene_keys.h. With X25519,
 * ChaCha20-Poly1305 and Ed25519 nothing calls OpenSSL; the other suites use its default library context. */
#pragma once

#include <hermes/graphene_client.h>
#include <hermes/graphene_directory.h>
#include <hermes/graphene_event.h>
#include <hermes/graphene_identity.h>
#include <hermes/graphene_keys.h>
#include <hermes/graphene_receipt.h>
#include <hermes/graphene_server.h>
