hermes_library(paillier
    SOURCES number.c prime.c public_key.c private_key.c homomorphic.c fixed_point.c compare.c
            threshold_key.c threshold_decrypt.c knowledge.c
            kpi.c totals.c description.c message.c
            member.c member_key.c member_values.c member_open.c ledger.c
            run.c run_submit.c run_rank.c run_open.c
            charter.c tally.c
            cluster.c groups.c
    PUBLIC hermes-modexp)
hermes_install_library(paillier DESCRIPTION "Paillier encryption and private benchmarking" REQUIRES hermes-modexp)
