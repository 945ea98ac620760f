/* Valgrind runs ADCX and ADOX, but its CPUID denies them. The linker sends the library's question to the C library
 * through here, so that the library can be checked as it ships. */
#include <limits.h>
#include <sys/platform/x86.h>
#include <valgrind/valgrind.h>

const struct cpuid_feature *__real___x86_get_cpuid_feature_leaf(unsigned leaf);
const struct cpuid_feature *__wrap___x86_get_cpuid_feature_leaf(unsigned leaf);

const struct cpuid_feature *__wrap___x86_get_cpuid_feature_leaf(unsigned leaf)
{
    static struct cpuid_feature features;
    const unsigned register_bits = CHAR_BIT * sizeof *features.active_array;
    const unsigned leaf_bits = CHAR_BIT * sizeof features.active_array;

    features = *__real___x86_get_cpuid_feature_leaf(leaf);
    if (RUNNING_ON_VALGRIND && leaf == x86_cpu_ADX / leaf_bits)
        features.active_array[x86_cpu_ADX % leaf_bits / register_bits] |= 1U << x86_cpu_ADX % register_bits;
    return &features;
}
