# Ridge regressions by the normal equations. It answers as resident.py does.
set.seed(1)
features <- matrix(rnorm(1000 * 200), 1000)
steps <- 15
seconds <- function() as.numeric(Sys.time())
cpu_seconds <- function() sum(proc.time()[1:2])

cat(Sys.getpid(), "\n")
flush(stdout())
input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  request <- as.numeric(strsplit(gsub("[][ ]", "", line), ",")[[1]])
  all_steps <- steps * request[2]
  start <- seconds()
  cpu_start <- cpu_seconds()
  for (step in seq_len(all_steps)) {
    fitted <- features %*% solve(crossprod(features) + diag(200), crossprod(features, features[, 1:20]^2))
    if (seconds() - start > request[1]) break
  }
  times <- c(seconds() - start, cpu_seconds() - cpu_start) * all_steps / step
  path <- tempfile()
  writeBin(as.vector(fitted), path)
  digest <- if (step < all_steps) "null" else sprintf('"%s"', tools::md5sum(path))
  unlink(path)
  cat(sprintf("[%f, %f, %s]\n", times[1], times[2], digest))
  flush(stdout())
}
