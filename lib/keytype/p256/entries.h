/* The entries of P-256's table that lie in other files than the table. */
#pragma once

#include "point.h"
#include "type.h"

KEY_TYPE_ENTRY(deal_key) p256_deal_key;
KEY_TYPE_ENTRY(share_deal) p256_share_deal;
KEY_TYPE_ENTRY(share_assemble) p256_share_assemble;
KEY_TYPE_ENTRY(share_encode) p256_share_encode;
KEY_TYPE_ENTRY(share_decode) p256_share_decode;
KEY_TYPE_ENTRY(commitments_check_form) p256_commitments_check_form;
KEY_TYPE_ENTRY(commitments_combine) p256_commitments_combine;
KEY_TYPE_ENTRY(share_fits) p256_share_fits;
KEY_TYPE_ENTRY(subshare_fits) p256_subshare_fits;
KEY_TYPE_ENTRY(share_prove) p256_share_prove;
KEY_TYPE_ENTRY(proofs_check) p256_proofs_check;
KEY_TYPE_ENTRY(generation_deal) p256_generation_deal;
KEY_TYPE_ENTRY(generation_check) p256_generation_check;
KEY_TYPE_ENTRY(generation_finish) p256_generation_finish;

/* The share times the peer's share times G, which only those two members can compute. Wipe the stack afterwards. */
HERMES_MUST_USE hermes_status p256_common_point(struct point *out, const struct share *share,
                                                const struct committed *sharing, unsigned peer);
