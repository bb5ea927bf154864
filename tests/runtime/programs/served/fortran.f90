! Fortran calls the library by other names, and passes arguments by reference, as 4-byte or 8-byte integers.
program fortran
  use omp_lib
  implicit none
  integer :: i, total, values(100)
  integer(omp_lock_kind) :: lock
  integer(omp_nest_lock_kind) :: nest_lock

  call omp_set_dynamic(.false.)
  call omp_set_dynamic(.false._8)
  call omp_set_nested(.false._8)
  call omp_set_nested(.true.)
  call omp_set_max_active_levels(3_8)
  call omp_set_max_active_levels(2)
  call omp_set_schedule(omp_sched_guided, 4_8)
  call omp_set_num_threads(3_8)
  call describe()

  !$omp parallel
  if (omp_get_thread_num() == 2) then
    call omp_set_num_threads(2)
    call omp_set_schedule(omp_sched_dynamic, 5)
    call describe()
    !$omp parallel
    if (omp_get_thread_num() == 1) call describe()
    !$omp end parallel
    !$omp task final(.true.) if(.false.)
    call describe()
    !$omp end task
  end if
  !$omp end parallel
  call describe()

  total = 0
  call omp_init_lock(lock)
  call omp_init_nest_lock(nest_lock)
  !$omp parallel
  !$omp workshare
  values = 2
  !$omp end workshare
  !$omp do schedule(runtime)
  do i = 1, 100
    if (.not. omp_test_lock(lock)) call omp_set_lock(lock)
    total = total + i * values(i)
    call omp_unset_lock(lock)
    call omp_set_nest_lock(nest_lock)
    if (omp_test_nest_lock(nest_lock) /= 2) error stop "the nest lock lost its count"
    call omp_unset_nest_lock(nest_lock)
    call omp_unset_nest_lock(nest_lock)
  end do
  !$omp end parallel
  call omp_destroy_lock(lock)
  call omp_destroy_nest_lock(nest_lock)
  if (omp_pause_resource(omp_pause_soft, omp_get_initial_device()) /= 0) error stop "cannot pause"
  if (omp_pause_resource_all(omp_pause_soft) /= 0) error stop "cannot pause all"
  if (total /= 10100) error stop "wrong total"
  if (omp_get_wtime() < 0) error stop "wrong time"
  if (omp_get_wtick() <= 0) error stop "wrong tick"

contains

  subroutine describe()
    integer(omp_sched_kind) :: kind
    integer :: chunk, places(1024)
    integer(8) :: long_chunk, long_places(1024)
    call omp_get_schedule(kind, chunk)
    call omp_get_schedule(kind, long_chunk)
    print *, "team", omp_get_thread_num(), omp_get_num_threads(), omp_in_parallel(), omp_in_final()
    print *, "levels", omp_get_level(), omp_get_active_level(), omp_get_max_active_levels(), omp_get_nested()
    print *, "ancestors", omp_get_ancestor_thread_num(1), omp_get_ancestor_thread_num(2_8)
    print *, "sizes", omp_get_team_size(1), omp_get_team_size(2_8), omp_get_team_size(huge(1_8))
    print *, "settings", omp_get_max_threads(), omp_get_dynamic(), omp_get_thread_limit(), kind, chunk, long_chunk
    print *, "places", omp_get_proc_bind(), omp_get_place_num(), omp_get_partition_num_places(), omp_get_num_procs()
    call omp_get_partition_place_nums(places)
    call omp_get_partition_place_nums(long_places)
    print *, "partition", places(:omp_get_partition_num_places()), long_places(:omp_get_partition_num_places())
  end subroutine
end program
