module grid
  implicit none
  type :: cell
    real(8) :: heat
    character(len=:), allocatable :: label
    integer, allocatable :: neighbours(:, :)
  end type
  integer, parameter :: side = 4
  type(cell) :: corner
end module
