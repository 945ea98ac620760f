hermes_benchmark(ccbke SOURCES fleet.c main.c tls.c LIBRARIES hermes-ccbke OpenSSL::SSL PkgConfig::event)
