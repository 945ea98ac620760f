file(GLOB sources CONFIGURE_DEPENDS admin/*.c admin/commands/*.c admin/status/*.c keyfile/*.c plan/*.c server/*.c)
add_executable(hermes main.c ${sources})
target_include_directories(hermes PRIVATE .)
target_link_libraries(hermes PRIVATE hermes-cli hermes-threshold OpenSSL::SSL PkgConfig::jansson m
                      $<TARGET_NAME_IF_EXISTS:hermes-client> $<TARGET_NAME_IF_EXISTS:hermes-graphene>)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/server/settings.cmake)
    include(server/settings.cmake)
endif()
install(TARGETS hermes COMPONENT admin)
