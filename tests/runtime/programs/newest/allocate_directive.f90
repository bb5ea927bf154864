! What gfortran 13 and 14 added: omp_in_explicit_task, and allocations that the runtime keeps a list of.
program allocate_directive
  use omp_lib
  implicit none
  integer :: total

  total = 0
  !$omp parallel num_threads(3) reduction(+:total)
  if (omp_in_explicit_task()) error stop "an implicit task"
  !$omp task
  if (.not. omp_in_explicit_task()) error stop "an explicit task"
  !$omp end task
  total = allocated_sum()
  !$omp end parallel
  print *, total

contains

  integer function allocated_sum()
    integer, allocatable :: values(:)
    !$omp allocators allocate(align(256): values)
    allocate(values(10))
    if (mod(loc(values), 256) /= 0) error stop "not aligned"
    values = 2
    allocated_sum = sum(values)
    deallocate(values)
  end function
end program
