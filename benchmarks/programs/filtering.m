% The covariance updates of a Kalman filter. It answers as resident.py does.
randn("state", 1);
transition = randn(200) / 20;
sensors = randn(120, 200);
steps = 20;

printf("%d\n", getpid());
fflush(stdout);
while true
  % Reading a whole line would wait for the next one.
  [limit, repeats, count] = fscanf(stdin, " [%[^,], %d]", "C");
  if count < 2
    break;
  end
  limit = str2double(strrep(limit, "Infinity", "Inf"));
  all_steps = steps * repeats;
  start = tic();
  cpu_start = cputime();
  for step = 1:all_steps
    if mod(step, steps) == 1
      covariance = eye(200);
    end
    predicted = transition * covariance * transition' + eye(200);
    gain = predicted * sensors' / (sensors * predicted * sensors' + eye(120));
    covariance = predicted - gain * (sensors * predicted);
    if toc(start) > limit
      break;
    end
  end
  times = [toc(start), cputime() - cpu_start] * all_steps / step;
  digest = "null";
  if step == all_steps
    digest = ['"' hash("md5", char(typecast(covariance(:)', "uint8"))) '"'];
  end
  printf("[%f, %f, %s]\n", times(1), times(2), digest);
  fflush(stdout);
end
