add_library(ccbke-program STATIC blocks.c handlers.c key.c message.c record.c scatter.c serve.c setup.c)
target_include_directories(ccbke-program PUBLIC .)
target_link_libraries(ccbke-program PUBLIC hermes-ccbke hermes-cli PkgConfig::event)

add_executable(ccbke main.c)
target_link_libraries(ccbke PRIVATE ccbke-program)
install(TARGETS ccbke COMPONENT tools)
