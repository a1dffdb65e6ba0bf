class Pitlane < Formula
  desc "Monitor of coding agents: who works, who waits for you, and what for"
  version "@VERSION@"
  license "MIT"
@DOWNLOADS@
  def install
    bin.install "pitlane"
    man1.install "pitlane.1"
    bash_completion.install "completions/pitlane.bash" => "pitlane"
    zsh_completion.install "completions/_pitlane"
    fish_completion.install "completions/pitlane.fish"
    doc.install Dir["docs/*"]
  end

  def caveats
    "To start it at each log-in, run: pitlane service install"
  end

  test do
    assert_match version.to_s, shell_output("#{bin}/pitlane --version")
  end
end
