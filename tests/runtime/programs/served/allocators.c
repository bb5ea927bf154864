/* Members start with their caller's default allocator, and what they set ends with the region. */
#include "../check.h"

static void check_default(omp_allocator_handle_t expected, size_t alignment) {
    CHECK(omp_get_default_allocator() == expected);
    void *block = omp_alloc(24, omp_null_allocator);
    CHECK(block && (size_t)block % alignment == 0);
    omp_free(block, omp_null_allocator);
}

int main(void) {
    omp_alloctrait_t traits[] = {{omp_atk_alignment, 4096}};
    omp_allocator_handle_t paged = omp_init_allocator(omp_default_mem_space, 1, traits);
    int own = 7;
    omp_set_max_active_levels(2);
    omp_set_default_allocator(paged);
    for (int round = 0; round < 2; round++) {
#pragma omp parallel firstprivate(own) allocate(paged : own)
        {
            int *volatile address = &own;
            CHECK(*address == 7 && (size_t)address % 4096 == 0);
            check_default(paged, 4096);
            omp_set_default_allocator(omp_large_cap_mem_alloc);
            if (omp_get_thread_num() < 2) {
#pragma omp parallel num_threads(2)
                {
                    check_default(omp_large_cap_mem_alloc, 1);
                    omp_set_default_allocator(paged);
                }
            }
            check_default(omp_large_cap_mem_alloc, 1);
        }
        check_default(paged, 4096);
    }
    omp_set_default_allocator(omp_default_mem_alloc);
    omp_destroy_allocator(paged);
#pragma omp parallel
    check_default(omp_default_mem_alloc, 1);
    puts("done");
}
