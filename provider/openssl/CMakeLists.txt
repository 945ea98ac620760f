add_library(hermes-provider MODULE async.c cipher.c decoder.c ec_refusals.c encoder.c keymgmt.c legacy.c provider.c
                                   provider_key.c remote.c signature.c signature_scheme.c)
hermes_front_end(hermes-provider hermes ossl-modules provider)
