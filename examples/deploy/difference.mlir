// A message function for message_host.cpp: how far the source is from the destination.
func.func private @message(%source: tensor<f32>, %destination: tensor<f32>) -> tensor<f32> {
  %difference = arith.subf %source, %destination : tensor<f32>
  %distance = math.absf %difference : tensor<f32>
  return %distance : tensor<f32>
}
