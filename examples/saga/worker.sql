-- A service's whole program.
CALL work() \watch 0.1
