subroutine warm(cells, note)
  use grid
  type(cell), intent(inout) :: cells(:)
  character(len=*), intent(in) :: note
  integer :: steps
  common /clock/ steps
  cells(1)%label = note
  cells%heat = cells%heat + size(cells) * len(note) + steps
end subroutine

program main
  use grid, only: cell, side, origin => corner
  interface
    subroutine warm(cells, note)
      import cell
      type(cell), intent(inout) :: cells(:)
      character(len=*), intent(in) :: note
    end subroutine
  end interface
  type(cell) :: row(side)
  integer :: steps
  common /clock/ steps
  steps = 2
  row%heat = origin%heat
  call warm(row, "noon")
  print *, int(row(2)%heat), row(1)%label
end program
