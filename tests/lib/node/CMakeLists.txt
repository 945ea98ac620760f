set(library ${PROJECT_SOURCE_DIR}/lib)

# also_on_p256(TEST COMMAND...) runs the test once more with the other key type.
function(also_on_p256 name)
    add_test(NAME ${name}_p256 COMMAND ${ARGN})
    set_tests_properties(${name}_p256 PROPERTIES ENVIRONMENT SIMULATED_KEY=p256)
endfunction()

# What is found wrong with the sources while configuring fails a test, and leaves the build alone.
function(failing_test name message)
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "${message}")
    set_tests_properties(${name} PROPERTIES WILL_FAIL TRUE)
endfunction()

add_library(node-world OBJECT admin.c invariants.c play.c world.c)
target_include_directories(node-world PUBLIC ${library} ${library}/keytype)
target_link_libraries(node-world PUBLIC test-support hermes-node PkgConfig::gmp)

add_library(node-attacker OBJECT attacker.c attacks.c cheats.c old_identity.c plots.c sieges.c)
target_link_libraries(node-attacker PUBLIC node-world)

hermes_test(node SOURCES test_node.c LIBRARIES node-world)
also_on_p256(node test_node)
hermes_test(node_upgrade SOURCES test_upgrade.c LIBRARIES node-world)
hermes_test(node_resuming SOURCES test_resuming.c LIBRARIES node-world node-ideal-crypto)
hermes_test(node_disputes SOURCES test_disputes.c LIBRARIES hermes-node)
target_include_directories(test_node_disputes PRIVATE ${library})

hermes_test(node_generation SOURCES test_generation.c ceremony.c LIBRARIES hermes-node)
hermes_fuzzer(node_generation SOURCES fuzz_generation.c ceremony.c LIBRARIES hermes-node accept-signatures)

hermes_fuzzer(node SOURCES fuzz_node.c probe.c LIBRARIES node-world accept-signatures)
add_executable(node_corpus node_corpus.c probe.c)
target_link_libraries(node_corpus PRIVATE node-attacker node-world)
add_test(NAME node_corpus COMMAND node_corpus check ${PROJECT_SOURCE_DIR}/tests/corpus/node)

add_library(node-ideal-crypto OBJECT ideal_crypto.c)
target_link_libraries(node-ideal-crypto PRIVATE hermes-node)
foreach(call sign_seed_keypair sign_detached sign_verify_detached box_keypair box_seal box_seal_open)
    target_link_options(node-ideal-crypto PUBLIC LINKER:--wrap=crypto_${call})
endforeach()

add_library(node-schedules OBJECT simulation.c)
target_link_libraries(node-schedules PUBLIC node-world)
set(simulation_parts node-schedules node-ideal-crypto node-attacker node-world)
add_executable(simulation)
target_link_libraries(simulation PRIVATE ${simulation_parts})
add_test(NAME simulation COMMAND simulation 300)
also_on_p256(simulation simulation 48)

include(checks.cmake)

# broken_variant(NAME FILE RIGHT WRONG VIOLATION)
# The simulation must catch the state machine with the text RIGHT in FILE replaced by WRONG.
function(broken_variant name file right wrong violation)
    file(READ ${library}/${file} source)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${library}/${file})
    string(FIND "${source}" "${right}" position)
    if(position EQUAL -1)
        failing_test(simulation_catches_${name} "${file} no longer has the text that this variant replaces")
        return()
    endif()
    string(REPLACE "${right}" "${wrong}" source "${source}")
    file(CONFIGURE OUTPUT ${name}.c CONTENT "@source@" @ONLY)

    get_filename_component(folder ${library}/${file} DIRECTORY)
    add_executable(simulation_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.c)
    target_include_directories(simulation_${name} PRIVATE ${folder})
    target_link_libraries(simulation_${name} PRIVATE ${simulation_parts})
    add_test(NAME simulation_catches_${name} COMMAND simulation_${name} 300)
    set_tests_properties(simulation_catches_${name} PROPERTIES PASS_REGULAR_EXPRESSION "violation.*(${violation})")
endfunction()

broken_variant(erase_on_ack node/record.c
    "TRY(key_state_add(next, record));"
    "key_state_erase_below(next, &record->id); TRY(key_state_add(next, record));"
    "erased a share without")
broken_variant(ack_despite_failed_write node/record.c
    "TRY(slot_save(node, &slot, next));"
    "if (slot_save(node, &slot, next)) { key_state_release(slot->state); slot->state = key_state_keep(next); }"
    "acked a share that is not on its disk|durable holders")
broken_variant(small_quorum cluster/roster.c
    "roster->quorum = hermes_read_u8(&in);"
    "roster->quorum = hermes_read_u8(&in) ? roster->threshold : 0;"
    "durable holders")
broken_variant(drop_pending_on_timeout node/schedule.c
    "parts_drop(slot, node->now.ms);"
    "if (parts_deadline(slot) <= node->now.ms)
         for (size_t i = slot->state->record_count; i-- > 0;)
             if (&slot->state->records[i] != key_state_active(slot->state))
                 key_state_erase(slot->state, &slot->state->records[i]);
     parts_drop(slot, node->now.ms);"
    "erased a share without|cannot sign")
broken_variant(erase_higher_on_commit node/absorb.c
    "key_state_erase_below(next, &certificate->id);"
    "for (size_t i = next->record_count; i-- > 0;)
         if (sharing_id_compare(&next->records[i].id, &certificate->id) != 0)
             key_state_erase(next, &next->records[i]);"
    "erased a share without")
broken_variant(never_erase node/absorb.c
    "key_state_erase_below(next, &certificate->id);" ""
    "should have erased")
