# A library, for the fuzz target.
file(GLOB admin_sources CONFIGURE_DEPENDS admin/*.c admin/commands/*.c admin/status/*.c)
add_library(hermes-admin STATIC ${admin_sources})
target_include_directories(hermes-admin PUBLIC .)
target_link_libraries(hermes-admin PUBLIC hermes-cli hermes-client hermes-dial hermes-cluster PkgConfig::jansson)

file(GLOB sources CONFIGURE_DEPENDS adopt/*.c keyfile/*.c plan/*.c probe/*.c server/*.c)
add_executable(hermes main.c ${sources})
target_link_libraries(hermes PRIVATE hermes-admin OpenSSL::SSL Threads::Threads m)
include(server/settings.cmake)
add_subdirectory(guard)
install(TARGETS hermes COMPONENT admin)
install(FILES completion.bash RENAME hermes DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
        COMPONENT admin)
