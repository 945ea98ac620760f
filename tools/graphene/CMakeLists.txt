file(GLOB sources CONFIGURE_DEPENDS commands/*.c keyserver/*.c services/*.c)
add_library(graphene-tool STATIC options.c program.c shares.c ${sources})
target_include_directories(graphene-tool PUBLIC . ${PROJECT_SOURCE_DIR}/graphene)
target_link_libraries(graphene-tool PUBLIC hermes-cli hermes-database hermes-graphene PkgConfig::event)

add_executable(graphene main.c)
target_link_libraries(graphene PRIVATE graphene-tool)
install(TARGETS graphene COMPONENT tools)
