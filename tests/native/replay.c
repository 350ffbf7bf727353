/* Usage: replay ROUNDS FILE...
 *
 * Runs a fuzz target, with no fuzzer, on each file and on that many copies of it with one byte changed or cut off. */
#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int count, char **arguments) {
    static uint8_t data[1 << 20];
    uint64_t seed = 1;
    for (int at = 2; at < count; at++) {
        FILE *file = fopen(arguments[at], "rb");
        CHECK(file);
        size_t size = fread(data, 1, sizeof data, file);
        fclose(file);
        LLVMFuzzerTestOneInput(data, size);
        for (int round = atoi(arguments[1]); round--;) {
            seed = lx_mix(seed, 1);
            size_t place = (size_t)(seed >> 33) % (round % 2 ? size : LX_MIN(size, 80));
            uint8_t flip = (uint8_t)(1 << seed % 8);
            data[place] ^= flip;
            LLVMFuzzerTestOneInput(data, round % 5 ? size : place);
            data[place] ^= flip;
        }
    }
    printf("%d programs\n", count - 2);
    return 0;
}
