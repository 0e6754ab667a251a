# Lints the wiki, and gates each changed item against the base branch.
#
# Set these in the repository's settings:
#   variable WIKISKILL_GIT      the git URL to install wikiskill from
#   secret   WIKISKILL_PROFILE  the `tenants = [...]` line of your profile
#   secret   ANTHROPIC_API_KEY  pays for the gate; without it only lint runs
name: wikiskill

on: pull_request

permissions:
  contents: read

concurrency:
  group: wikiskill-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      BASE: origin/${{ github.base_ref }}
      CAN_GATE: ${{ secrets.ANTHROPIC_API_KEY != '' }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Install wikiskill
        env:
          SOURCE: ${{ vars.WIKISKILL_GIT }}
        run: |
          cd "$RUNNER_TEMP"
          rustup toolchain install stable --profile minimal
          cargo +stable install --locked --git "${SOURCE:?set the variable WIKISKILL_GIT}" wikiskill

      - name: Lint
        env:
          PROFILE: ${{ secrets.WIKISKILL_PROFILE }}
        run: |
          mkdir -p ~/.config/wikiskill
          printf '%s\n' "$PROFILE" >~/.config/wikiskill/profile.toml
          wikiskill lint --base "$BASE"

      - name: Install the agent
        if: env.CAN_GATE == 'true'
        run: npm install --global @anthropic-ai/claude-code

      - name: Gate changed items
        if: env.CAN_GATE == 'true'
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          wikiskill eval changed --base "$BASE" >"$RUNNER_TEMP/items"
          status=0
          while IFS= read -r item; do
            wikiskill eval gate --base "$BASE" --markdown -- "$item" </dev/null >>"$GITHUB_STEP_SUMMARY" || status=$?
          done <"$RUNNER_TEMP/items"
          exit "$status"
