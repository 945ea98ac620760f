/* The entries of RSA's table that lie in other files than the table. */
#pragma once

#include "type.h"

KEY_TYPE_ENTRY(operation_input) rsa_operation_input;
KEY_TYPE_ENTRY(deal_key) rsa_deal_key;
KEY_TYPE_ENTRY(share_deal) rsa_share_deal;
KEY_TYPE_ENTRY(share_assemble) rsa_share_assemble;
KEY_TYPE_ENTRY(share_encode) rsa_share_encode;
KEY_TYPE_ENTRY(share_decode) rsa_share_decode;
KEY_TYPE_ENTRY(commitments_check_form) rsa_commitments_check_form;
KEY_TYPE_ENTRY(commitments_combine) rsa_commitments_combine;
KEY_TYPE_ENTRY(share_fits) rsa_share_fits;
KEY_TYPE_ENTRY(subshare_fits) rsa_subshare_fits;
KEY_TYPE_ENTRY(share_prove) rsa_share_prove;
KEY_TYPE_ENTRY(proofs_check) rsa_proofs_check;
KEY_TYPE_ENTRY(share_test) rsa_share_test;
KEY_TYPE_ENTRY(sharing_check) rsa_sharing_check;
