"""Read the trees and the launch of a cuda kernel."""
