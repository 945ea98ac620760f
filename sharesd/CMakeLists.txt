# Everything but main is a library, for the tests.
file(GLOB sources CONFIGURE_DEPENDS addresses/*.c control/*.c network/*.c report/*.c signing/*.c storage/*.c)
add_library(sharesd-core STATIC ${sources} config.c daemon.c folder.c keyring.c mailbox.c process.c)
target_include_directories(sharesd-core PUBLIC .)
target_link_libraries(sharesd-core
    PUBLIC hermes-cli hermes-node hermes-dial PkgConfig::event
    PRIVATE PkgConfig::event_extra PkgConfig::inih)

add_executable(sharesd main.c)
target_link_libraries(sharesd PRIVATE sharesd-core)
install(TARGETS sharesd COMPONENT node)
