! The Fortran names of what OpenMP 5 added.
program fortran_5
  use omp_lib
  implicit none
  integer(omp_event_handle_kind) :: event
  integer :: token

  call omp_set_affinity_format("member %n of %N")
  call omp_set_default_allocator(omp_large_cap_mem_alloc)
  !$omp teams num_teams(2) thread_limit(3)
  !$omp parallel num_threads(5)
  if (omp_get_thread_num() == omp_get_num_threads() - 1) call describe()
  !$omp end parallel
  !$omp end teams

  token = 0
  !$omp parallel num_threads(2)
  !$omp single
  !$omp task detach(event)
  token = 1
  !$omp end task
  call omp_fulfill_event(event)
  !$omp end single
  !$omp end parallel
  if (token /= 1) error stop "the detached task did not run"

contains

  subroutine describe()
    character(len=24) :: text
    integer :: length
    length = omp_capture_affinity(text, "%t %0.3n")
    print *, omp_get_team_num(), omp_get_num_teams(), omp_get_thread_limit(), length, "[", text, "]"
    if (omp_get_default_allocator() /= omp_large_cap_mem_alloc) error stop "wrong allocator"
    call omp_display_affinity("")
  end subroutine
end program
