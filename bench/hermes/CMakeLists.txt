hermes_benchmark(sign SOURCES sign.c LIBRARIES hermes-cryptoki OpenSSL::Crypto)
hermes_benchmark(phases SOURCES phases.c LIBRARIES hermes-client Threads::Threads)
hermes_benchmark(delay SOURCES delay.c LIBRARIES PkgConfig::event)
hermes_benchmark(load SOURCES load.c LIBRARIES OpenSSL::SSL PkgConfig::event Threads::Threads)
