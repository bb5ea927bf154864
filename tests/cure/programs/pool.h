enum { MOST_THREADS = 16, STEPS = 20 };

struct graph {
    unsigned values[2][MOST_THREADS];
    int threads[MOST_THREADS]; // on which each member took its last step
    void (*custom)(int id);    // the program's own operation, or null
};

struct pool *make_pool(int size, unsigned long laps, int pins);
void end_pool(struct pool *pool);
int sleepers_of(struct pool *pool);

// Without a pool, it makes one for this graph alone.
void ggml_graph_compute(struct graph *graph, struct pool *pool, int members);
