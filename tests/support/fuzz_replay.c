/* Runs a fuzz target over the files named, so that any compiler can replay the corpus. */
#include <stdio.h>

#include <hermes/file.h>
#include <hermes/flow.h>

#include "fuzz.h"

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "%s: the corpus is empty\n", argv[0]);
        return 1;
    }
    for (int i = 1; i < argc; i++) {
        AUTO_BUFFER struct hermes_buffer input = {0};
        if (hermes_file_read(argv[i], 4 << 20, &input) != HERMES_OK) {
            fprintf(stderr, "%s\n", hermes_error_message());
            return 1;
        }
        LLVMFuzzerTestOneInput(input.data, input.size);
    }
    return 0;
}
