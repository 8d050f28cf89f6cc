// As backend/math/schur_*.hpp. A group owns a matrix, which stays in its buffer, and a thread one of
// its rows or columns. Every thread works out the scalars for itself, so all take the same branches.

#include schur/team

#kernel balance
#include schur/balance

#kernel reduce_general sort_schur
#include common/reflector
#include schur/blocks
#include schur/form

#kernel reduce_general
#include schur/reduce

#kernel sort_schur
#include schur/order

#kernel eigenpairs
#include schur/vectors

#kernel triangular_equation
#include schur/recurrence
