# nginx's configure script runs test programs, and a module must share the OpenSSL of the nginx that loads it.
if(CMAKE_CROSSCOMPILING OR (OPENSSL_ROOT_DIR AND NOT HERMES_NGINX_SOURCE))
    return()
endif()

find_path(HERMES_NGINX_SOURCE src/core/nginx.h NO_DEFAULT_PATH DOC "nginx's source, or the headers of nginx-dev"
          PATHS /usr/share/nginx/src $ENV{XDG_CACHE_HOME}/hermes/nginx-dev $ENV{HOME}/.cache/hermes/nginx-dev)
if(NOT HERMES_NGINX_SOURCE)
    message(STATUS "No nginx module is built: install nginx-dev, or set HERMES_NGINX_SOURCE")
    return()
endif()

# The script writes into its own tree, and takes seconds. So it runs in a copy, once for each version of nginx.
set(version_header ${HERMES_NGINX_SOURCE}/src/core/nginx.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${version_header})
file(MD5 ${version_header} version)
set(nginx ${CMAKE_CURRENT_BINARY_DIR}/nginx-${version})
if(NOT EXISTS ${nginx}/objs/Makefile)
    file(COPY ${HERMES_NGINX_SOURCE}/ DESTINATION ${nginx})
    execute_process(COMMAND sh configure --with-compat --with-http_ssl_module --without-http_gzip_module
                            --with-cc=${CMAKE_C_COMPILER}
                    WORKING_DIRECTORY ${nginx} OUTPUT_VARIABLE output ERROR_VARIABLE output RESULT_VARIABLE failed)
    if(failed)
        message(FATAL_ERROR "${output}\nThe configure script of ${HERMES_NGINX_SOURCE} failed")
    endif()
endif()

add_library(hermes-nginx MODULE gate.c jobs.c loader.c module.c)
add_dependencies(hermes-nginx hermes-provider)
target_include_directories(hermes-nginx SYSTEM PRIVATE ${nginx}/objs ${nginx}/src/core ${nginx}/src/event
                                                       ${nginx}/src/event/quic ${nginx}/src/os/unix)
target_link_libraries(hermes-nginx PRIVATE OpenSSL::SSL ${CMAKE_DL_LIBS})

# nodelete: OpenSSL keeps calling the loader after a reload has dropped the module.
target_link_options(hermes-nginx PRIVATE LINKER:-z,nodelete)

# The provider lies at the same place relative to the module in the build folder as in an installation.
set(modules lib/nginx/modules)
file(RELATIVE_PATH provider ${CMAKE_INSTALL_PREFIX}/${modules} ${CMAKE_INSTALL_FULL_LIBDIR}/ossl-modules/hermes.so)
target_compile_definitions(hermes-nginx PRIVATE PROVIDER_FROM_MODULE="${provider}")
set_target_properties(hermes-nginx PROPERTIES
    PREFIX ""
    OUTPUT_NAME ngx_hermes_module
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${modules})
install(TARGETS hermes-nginx LIBRARY DESTINATION ${modules} COMPONENT nginx)
