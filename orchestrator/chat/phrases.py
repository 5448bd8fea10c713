"""Everything that chat says, in English, Korean and Japanese."""

from workyard.schemas.jobs import Job
from workyard.schemas.values import shorten

LANGUAGES = ("en", "ko", "ja")
PHRASES: dict[str, tuple[str, str, str]] = {
    "help": (
        "Tell me what to draw or do, and I start a job. "
        'Then try "status", "show the result", "cancel it" or "list my jobs".',
        "그리거나 처리할 일을 말씀하시면 작업을 시작합니다. "
        '그다음 "상태 알려줘", "결과 보여줘", "취소해줘", "작업 목록"이라고 해 보세요.',
        "描きたい図や頼みたいことを送ると、ジョブを開始します。"
        "その後は「状況は？」「結果を見せて」「キャンセルして」「ジョブ一覧」が使えます。",
    ),
    "left_alone": (
        "All right, I changed nothing.",
        "알겠습니다. 아무것도 바꾸지 않았습니다.",
        "わかりました。何も変更していません。",
    ),
    "how_to_cancel": (
        'I canceled nothing. To stop a job now, say "cancel" with its id or a few words of its request.',
        '아무것도 취소하지 않았습니다. 지금 멈추려면 작업 ID나 요청 내용과 함께 "취소해줘"라고 말씀해 주세요.',
        "何もキャンセルしていません。"
        "今すぐ止めるには、ジョブの ID か依頼の内容を添えて「キャンセルして」と送ってください。",
    ),
    "not_by_chat": (
        "Chat cannot do that. Open the job in the dashboard, or use the command line.",
        "채팅으로는 할 수 없습니다. 대시보드에서 작업을 열거나 명령줄을 사용해 주세요.",
        "チャットではできません。ダッシュボードでジョブを開くか、コマンドラインを使ってください。",
    ),
    "more": (
        "I do one thing per message, so send the rest again.",
        "메시지 하나에 한 가지만 처리합니다. 나머지는 다시 보내 주세요.",
        "1 通につき 1 件だけ処理します。残りはもう一度送ってください。",
    ),
    "started": ("Started {kind} job {id}.", "{kind} 작업을 시작했습니다: {id}", "{kind} ジョブ {id} を開始しました。"),
    "refused": (
        "I could not start that. {cause}",
        "작업을 시작하지 못했습니다. {cause}",
        "ジョブを開始できませんでした。{cause}",
    ),
    "no_jobs": (
        "This conversation has no jobs yet.",
        "이 대화에는 아직 작업이 없습니다.",
        "この会話にはまだジョブがありません。",
    ),
    "no_match": ("No job here fits that.", "해당하는 작업이 없습니다.", "該当するジョブはありません。"),
    "longer_id": (
        "Several jobs begin with that id. Give more of it.",
        "그 ID로 시작하는 작업이 여러 개입니다. ID를 더 길게 알려 주세요.",
        "その ID で始まるジョブが複数あります。もう少し長く指定してください。",
    ),
    "jobs": ("Jobs in this conversation:", "이 대화의 작업입니다:", "この会話のジョブです:"),
    "older": ("Older ones are not shown.", "이전 작업은 생략했습니다.", "これより前のジョブは省略しています。"),
    "which": (
        "Which job do you mean? Give its number or id.",
        "어느 작업인가요? 번호나 ID를 알려 주세요.",
        "どのジョブですか？番号か ID を教えてください。",
    ),
    "which_to_cancel": (
        'Which job should I cancel? Give its number or id, or say "all".',
        '어느 작업을 취소할까요? 번호나 ID를 알려 주시거나 "전부"라고 해 주세요.',
        "どのジョブをキャンセルしますか？番号か ID、または「全部」と送ってください。",
    ),
    "confirm": (
        'Should I cancel the following? Say "yes" or "no".',
        '다음 작업을 취소할까요? "네" 또는 "아니요"로 답해 주세요.',
        "次のジョブをキャンセルしますか？「はい」か「いいえ」で答えてください。",
    ),
    "did_cancel": ("Canceled job {name}.", "작업을 취소했습니다: {name}", "ジョブ {name} をキャンセルしました。"),
    "canceling": ("Stopping job {name}.", "작업을 중지하는 중입니다: {name}", "ジョブ {name} を停止しています。"),
    "too_late": ("There is nothing to cancel.", "취소할 작업이 없습니다.", "キャンセルできるジョブはありません。"),
    "job": ("Job {name}: {status}.", "작업 {name}: {status}.", "ジョブ {name}: {status}。"),
    "phase": ("It is in phase {phase}.", "현재 단계는 {phase}입니다.", "現在のフェーズは {phase} です。"),
    "asks": ("It asks: {prompt}", "질문: {prompt}", "質問: {prompt}"),
    "unserved": (
        'No worker is serving queue "{queue}".',
        '"{queue}" 큐를 처리하는 워커가 없습니다.',
        "キュー「{queue}」を処理するワーカーがいません。",
    ),
    "no_result": ("It has no result yet.", "아직 결과가 없습니다.", "結果はまだありません。"),
    "files": ("Files: {names}", "파일: {names}", "ファイル: {names}"),
    "queued": ("queued", "대기 중", "待機中"),
    "running": ("running", "실행 중", "実行中"),
    "waiting_lock": ("waiting for a tool", "도구를 기다리는 중", "ツールの空き待ち"),
    "waiting_confirm": ("waiting for approval", "승인을 기다리는 중", "承認待ち"),
    "waiting_input": ("waiting for an answer", "답변을 기다리는 중", "回答待ち"),
    "waiting": ("waiting", "기다리는 중", "待ち"),
    "compensating": ("undoing its work", "작업을 되돌리는 중", "処理を取り消し中"),
    "completed": ("completed", "완료", "完了"),
    "partial_success": ("partly done", "일부 완료", "一部完了"),
    "failed": ("failed", "실패", "失敗"),
    "canceled": ("canceled", "취소됨", "キャンセル済み"),
}


def name_of(job: Job) -> str:
    return f"{job.id[:8]} ({shorten(job.title or job.kind, 60)})"


class Voice:
    def __init__(self, language: str) -> None:
        self.language = language

    def __call__(self, phrase: str, **fields: object) -> str:
        return PHRASES[phrase][LANGUAGES.index(self.language)].format(**fields)

    def status(self, job: Job) -> str:
        lines = [self("job", name=name_of(job), status=self(job.status))]
        if job.status == "running":
            lines.append(self("phase", phase=job.phase))
        if job.question:
            lines.append(self("asks", prompt=shorten(job.question.prompt, 300)))
        if job.error and job.status != "canceled":
            lines.append(f"{job.error.code}: {shorten(job.error.message, 300)}")
        return "\n".join(lines)

    def listing(self, heading: str, jobs: list[Job]) -> str:
        return "\n".join([self(heading), *(f"{n}. {name_of(j)}: {self(j.status)}" for n, j in enumerate(jobs, 1))])
