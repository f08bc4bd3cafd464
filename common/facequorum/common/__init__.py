"""What every other package needs: error codes and host addresses. It imports only the standard library."""
