# Everything but the commands, which the benchmark and the fuzz target link too.
add_library(peerbench-core STATIC
    common/dealer.c common/dealing.c common/document.c common/group_key.c common/identity.c common/kpi_names.c
    common/roll.c common/schema.c common/threads.c common/wire.c
    member/attend.c member/home.c member/link.c member/results.c member/share_keys.c member/vetting.c
    member/visit.c
    provider/grouping.c provider/mailroom.c provider/provider.c provider/reply.c provider/requests.c provider/round.c
    provider/keyring.c provider/service.c provider/status.c provider/store.c provider/tallies.c
    report/chart.c report/csv.c report/html.c report/json.c report/outcome.c report/table.c
    sheet/answers.c sheet/companies.c sheet/history.c sheet/layout.c sheet/numbers.c sheet/periods.c sheet/sheet.c
    sheet/summaries.c sheet/text.c
    simulation.c)
target_include_directories(peerbench-core PUBLIC .)
target_link_libraries(peerbench-core PUBLIC hermes-paillier hermes-graphene hermes-cli hermes-database PkgConfig::event
                                            PkgConfig::jansson PkgConfig::utf8proc ${CSV_LIBRARY} Threads::Threads m)

add_executable(peerbench main.c commands/arguments.c commands/authority.c commands/contribute.c commands/fetch.c
                         commands/membership.c commands/provider.c commands/simulate.c
                         commands/consent.c commands/dialogue.c commands/review.c)
target_link_libraries(peerbench PRIVATE peerbench-core)
install(TARGETS peerbench COMPONENT tools)
install(FILES synthetic-companies.csv DESTINATION ${CMAKE_INSTALL_DATADIR}/hermes COMPONENT tools)
