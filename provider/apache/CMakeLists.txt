add_library(hermes-apache MODULE loader.c)
target_link_libraries(hermes-apache PRIVATE hermes-base OpenSSL::Crypto ${CMAKE_DL_LIBS})
add_dependencies(hermes-apache hermes-provider)

# nodelete: Apache closes the file at each reload, and OpenSSL keeps the provider.
target_link_options(hermes-apache PRIVATE LINKER:-z,nodelete)

# Apache loads it globally, so it must not export the functions of hermes-base.
target_link_options(hermes-apache PRIVATE LINKER:--exclude-libs,ALL)

# It looks for the provider in its own folder.
get_target_property(folder hermes-provider LIBRARY_OUTPUT_DIRECTORY)
set_target_properties(hermes-apache PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${folder})
install(TARGETS hermes-apache LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/ossl-modules COMPONENT provider)
