/* Preloaded into a client, this makes its IPv4 connections come from the loopback address in $SOURCE_ADDRESS. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
__attribute__((visibility("default"))) int socket(int domain, int type, int protocol)
{
    const char *address = getenv("SOURCE_ADDRESS");
    struct sockaddr_in source = {.sin_family = AF_INET};
    int fd = (int)syscall(SYS_socket, domain, type, protocol);

    if (fd >= 0 && domain == AF_INET &&
        (!address || inet_pton(AF_INET, address, &source.sin_addr) != 1 ||
         bind(fd, (struct sockaddr *)&source, sizeof source) != 0))
        abort();
    return fd;
}
