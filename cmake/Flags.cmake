# Language, warning, hardening and sanitizer flags for every target.

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
include(CheckPIESupported)
check_pie_supported()

add_compile_definitions(_GNU_SOURCE HERMES_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wundef -Wstrict-prototypes -Wmissing-prototypes
                    -Wimplicit-fallthrough -Wwrite-strings -Wno-missing-field-initializers)
if(HERMES_WERROR)
    add_compile_options(-Werror)
endif()

add_compile_options(-fstack-protector-strong -fno-strict-aliasing -fno-delete-null-pointer-checks
                    -ffunction-sections -fdata-sections)
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_compile_options(-fcf-protection=full -fstack-clash-protection)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    add_compile_options(-mbranch-protection=standard)
endif()

if(HERMES_SANITIZE)
    add_compile_options(-fsanitize=${HERMES_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${HERMES_SANITIZE})
elseif(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()
if(HERMES_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
