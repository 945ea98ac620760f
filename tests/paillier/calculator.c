/* A user of the installed library: calculator encrypt|encrypt-crt|decrypt PRIMES_FILE, from standard input to output.
 */
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include <hermes/file.h>
#include <hermes/paillier.h>

enum {
    MOST = 64 * 1024
};

static hermes_status apply(const char *operation, const struct paillier_private *key)
{
    static uint8_t in[MOST], out[2 * MOST];
    const struct paillier_public *public_key = paillier_public_of(key);
    size_t plain_size = paillier_plaintext_size(public_key);
    size_t size = paillier_ciphertext_size(public_key);
    bool decrypting = strcmp(operation, "decrypt") == 0;
    size_t count = fread(in, decrypting ? size : plain_size, MOST / size, stdin);
    hermes_status status;

    if (decrypting)
        status = paillier_decrypt(key, out, in, count);
    else if (strcmp(operation, "encrypt-crt") == 0)
        status = paillier_encrypt_crt(key, out, in, count);
    else
        status = paillier_encrypt(public_key, out, in, count);
    fwrite(out, decrypting ? plain_size : size, count, stdout);
    return status;
}

int main(int argc, char **argv)
{
    struct hermes_buffer primes = {.secret = true};
    struct paillier_private *key = NULL;
    bool done = argc == 3 && sodium_init() >= 0 && hermes_file_read(argv[2], MOST, &primes) == HERMES_OK &&
                paillier_private_new(&key, hermes_buffer_bytes(&primes)) == HERMES_OK &&
                apply(argv[1], key) == HERMES_OK;

    if (!done)
        fprintf(stderr, "%s\n", hermes_error_message());
    paillier_private_free(key);
    hermes_buffer_free(&primes);
    return !done;
}
